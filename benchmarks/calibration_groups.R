# Linked forms in mirt: Rscript calibration_groups.R MODEL scores.csv
# The first column is the group. Prints the groups' mean abilities, then the items' difficulties.
suppressMessages(library(mirt))
given <- commandArgs(trailingOnly = TRUE)
table <- read.csv(given[2], check.names = FALSE)
rasch <- given[1] == "rasch"
scores <- table[-1]
model <- if (rasch) "CONSTRAINB = (GROUP, COV_11)" else ""
fit <- multipleGroup(
  scores, mirt.model(paste0("F = 1-", ncol(scores), "\n", model)), group = table[[1]],
  itemtype = if (rasch) "Rasch" else "2PL", invariance = c("slopes", "intercepts", "free_means"),
  verbose = FALSE, technical = list(theta_lim = c(-6, 9)), quadpts = 41, TOL = 1e-3
)
values <- coef(fit, simplify = TRUE)
cat(sapply(values, function(group) group$means), "\n")
cat(-values[[1]]$items[, "d"] / values[[1]]$items[, "a1"], "\n")
