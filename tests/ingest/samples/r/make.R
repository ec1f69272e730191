# Writes the invented R files in this folder: Rscript make.R
long <- data.frame(person = c("a", "a", "b"), item = c("x", "y", "x"), score = c(1, 0, NA))

typed <- long
typed$time <- as.difftime(c(0.5, NA, 2.25), units = "mins")
typed$timestamp <- as.POSIXct("2030-03-01 10:00:00", tz = "Europe/Berlin") + c(90, 30, NA)
# As package bit64 stores them: the bits of 30000000007, twice, and of 30000000008.
words <- writeBin(c(-64771065L, 6L, -64771065L, 6L, -64771064L, 6L), raw(), endian = "little")
typed$person <- structure(readBin(words, "double", 3, endian = "little"), class = "integer64")
saveRDS(typed, "typed.rds")

saveRDS(data.frame(y1 = c(1, 0), y2 = c(0, 1), row.names = 501:502), "row_names.rds")
saveRDS(long[c(3, 1), ], "subset.rds")
saveRDS(array(1:8, c(2, 2, 2)), "cube.rds")

scores <- matrix(c(1, 0, 0, 1), 2, dimnames = list(c("a", "b"), c("x", "y")))
times <- structure(scores[2:1, ] + 1, units = "mins", class = "difftime")
saveRDS(list(scores = scores, times = times), "pair.rds")

helper <- function(x) x + 1
model <- lm(score ~ 1, long)
save(long, helper, model, file = "workspace.RData")
calendar <- data.frame(person = c("a", "b"), item = "q", score = 1)
calendar$timestamp <- strptime(c("2030-12-31 23:59:30", NA), "%Y-%m-%d %H:%M:%S", tz = "UTC")
saveRDS(calendar, "calendar.rds", ascii = TRUE)
