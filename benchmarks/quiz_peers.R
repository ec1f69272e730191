# The R programs that Liu et al. used, on a responses table written as CSV.
#
#   Rscript quiz_peers.R time|score IN.csv OUT.csv ITERATIONS [CHAINS]
#   Rscript quiz_peers.R impute IN.csv OUT.csv COPIES
arguments <- commandArgs(trailingOnly = TRUE)
task <- arguments[1]
size <- as.integer(arguments[4])
quiz <- read.csv(arguments[2], stringsAsFactors = TRUE)
quiz$rod_level <- factor(quiz$rod_level, c("low", "medium", "high"))
quiz$cognitive_level <- factor(quiz$cognitive_level, c("Recall", "Understand", "Apply"))
set.seed(1)

if (task == "impute") {
  # One row a student, with all times, scores and survey answers as predictors.
  quiz$time[quiz$time > 1200] <- NA
  wide <- reshape(
    quiz[c("person", "item", "time", "score", "rod", "study_time", "strategy")],
    idvar = "person", timevar = "item", v.names = c("time", "score"), direction = "wide"
  )
  imputed <- mice::mice(wide[-1], m = size, method = "pmm", printFlag = FALSE)
  write.csv(mice::complete(imputed, "long"), arguments[3], row.names = FALSE)
  quit()
}

suppressMessages(library(MCMCglmm))
quiz$log_time <- log(quiz$time / 60)
vague <- list(V = 1, nu = 0.002)
if (task == "time") {
  fixed <- log_time ~ rod_level + cognitive_level + study_time + strategy
  residual <- vague
  shrink <- 1
} else {
  quiz$log_time <- quiz$log_time - mean(quiz$log_time)
  fixed <- score ~ log_time * cognitive_level + rod_level + study_time + strategy
  # MCMCglmm's logit has a residual that equation 8 lacks. Fix its variance at 1 and
  # rescale to the model without it.
  residual <- list(V = 1, fix = 1)
  shrink <- 1 / sqrt(1 + (16 * sqrt(3) / (15 * pi))^2)
}
one_chain <- function(copy) {
  fit <- MCMCglmm(
    fixed, random = ~person, data = copy, prior = list(G = list(G1 = vague), R = residual),
    family = if (task == "time") "gaussian" else "categorical",
    nitt = size, burnin = size %/% 5, thin = max(1, size %/% 10000), verbose = FALSE
  )
  draws <- shrink * cbind(fit$Sol, "sd(person)" = sqrt(fit$VCV[, "person"]))
  if (task == "time") draws <- cbind(draws, "sd(residual)" = sqrt(fit$VCV[, "units"]))
  cbind(draws, imputation = copy$imputation[1])
}
chains <- if (length(arguments) > 4) as.integer(arguments[5]) else 1
copies <- if (is.null(quiz$imputation)) list(quiz) else split(quiz, quiz$imputation)
draws <- do.call(rbind, lapply(rep(copies, each = chains), one_chain))
terms <- sub("(_level|strategy)(.+)", "\\1[\\2]", colnames(draws))
colnames(draws) <- sub("(Intercept)", "Intercept", terms, fixed = TRUE)
write.csv(draws, arguments[3], row.names = FALSE)
