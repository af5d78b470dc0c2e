# Rscript tests/reference/spi.R > tests/reference/spi.json
data <- read.csv("sample_data/holzinger.csv")
regression <- lm(as.matrix(data[paste0("x", 1:9)]) ~ ageyr + school, data)
covariances <- crossprod(residuals(regression)) / regression$df.residual
fit <- factanal(covmat = covariances, factors = 3, rotation = "none", control = list(opt = list(factr = 1)))
cat(jsonlite::toJSON(list(
  uniquenesses = unname(fit$uniquenesses),
  common = unname(tcrossprod(unclass(fit$loadings))),
  variances = unname(diag(covariances)),
  coefficients = as.vector(coef(regression)),
  standard_errors = unname(sqrt(diag(vcov(regression))))
), digits = 10), "\n")
