# Usage: fit_bam.R FAMILY TRAIN.csv TEST.csv
# Prints the seconds of the fit alone, and the held-out loss in localsgd's terms: half the mean deviance.
suppressMessages(library(mgcv))
arguments <- commandArgs(trailingOnly = TRUE)
family <- get(arguments[1])()
train <- read.csv(arguments[2], colClasses = "numeric")
test <- read.csv(arguments[3], colClasses = "numeric")

# Cubic regression splines are quicker to set up than the default thin plates. The ten weights a column are the default.
formula <- reformulate(sprintf("s(%s, bs = 'cr')", setdiff(names(train), "y")), "y")
seconds <- system.time(model <- bam(formula, family, train, discrete = TRUE, nthreads = 2))[["elapsed"]]
cat(seconds, mean(family$dev.resids(test$y, predict(model, test, type = "response"), 1)) / 2, "\n")
