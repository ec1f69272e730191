# Item curves from mirt: Rscript calibration_peers.R MODEL scores.csv curves.csv SLOPE_MEAN SLOPE_SD
# The scores are categories 0, 1, 2, ..., in a column for each item. The priors are respcli's, as
# nearly as mirt can state them. The output is each item's expected share of its top category.
suppressMessages(library(mirt))
given <- commandArgs(trailingOnly = TRUE)
scores <- read.csv(given[2], check.names = FALSE)
values <- mirt(scores, 1, itemtype = given[1], pars = "values")
set_prior <- function(values, rows, mean, sd) {
  values[rows, c("prior.type", "prior_1", "prior_2")] <- list("norm", mean, sd)
  values
}
values <- set_prior(values, values$name == "a1", as.numeric(given[4]), as.numeric(given[5]))
if (given[1] == "3PL") {
  values <- set_prior(values, values$name == "g", -1.4, 0.5)
  values <- set_prior(values, values$name == "d", 0, 4)
}
fit <- mirt(scores, 1, itemtype = given[1], pars = values, verbose = FALSE, TOL = 1e-3)
ability <- matrix(seq(-3, 3, by = 0.25))
curves <- sapply(seq_along(scores), function(i) {
  expected.item(extract.item(fit, i), ability, min = 0) / max(scores[[i]], na.rm = TRUE)
})
colnames(curves) <- names(scores)
write.csv(curves, given[3], row.names = FALSE)
