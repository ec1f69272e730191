# R's mixed models, on a responses table written as CSV.
#
#   Rscript mixed_peers.R lmer IN.csv FORMULA   fits each copy; prints the seconds spent fitting
#   Rscript mixed_peers.R clmm IN.csv OUT.csv   writes estimates under the names of fit-score
arguments <- commandArgs(trailingOnly = TRUE)
quiz <- read.csv(arguments[2], stringsAsFactors = TRUE)
quiz$rod_level <- factor(quiz$rod_level, c("low", "medium", "high"))
quiz$cognitive_level <- factor(quiz$cognitive_level, c("Recall", "Understand", "Apply"))
quiz$log_time <- log(quiz$time / 60)

if (arguments[1] == "lmer") {
  suppressMessages(library(lme4))
  copies <- split(quiz, quiz$imputation)
  spent <- system.time(for (copy in copies) lmer(as.formula(arguments[3]), copy))
  cat(spent[["user.self"]] + spent[["sys.self"]], "\n")
  quit()
}

quiz$log_time <- quiz$log_time - mean(quiz$log_time)
fit <- ordinal::clmm(
  ordered(score) ~ log_time * cognitive_level + rod_level + study_time + strategy +
    (1 | person) + (1 | item),
  data = quiz
)
# clmm has logit P(score <= k) = cut k - predictor, and no intercept.
cuts <- fit$alpha
top <- length(cuts)
middle <- sub(".*\\|", "", names(cuts)[-top])
sds <- sapply(ordinal::VarCorr(fit), function(variance) sqrt(variance[1, 1]))
write.csv(
  data.frame(
    term = c(
      "Intercept", sub("(_level|strategy)(.+)", "\\1[\\2]", names(fit$beta)),
      sprintf("threshold(%s)", middle), sprintf("sd(%s)", names(sds))
    ),
    estimate = c(-cuts[top], fit$beta, cuts[top] - cuts[-top], sds)
  ),
  arguments[3], row.names = FALSE
)
