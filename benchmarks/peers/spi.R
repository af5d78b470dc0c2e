# The parametric bootstrap as one would write it in R: simulate rows, refit with factanal, take the largest t.
source("common.R")
rows <- scale(input$rows)
n <- nrow(rows)
p <- ncol(rows)
m <- input$factors
fit <- factanal(covmat = cor(rows), factors = m)
loadings <- unclass(fit$loadings)

one_draw <- function() {
  factors <- matrix(rnorm(n * m), n)
  simulated <- tcrossprod(factors, loadings) + rnorm(n * p) * rep(sqrt(fit$uniquenesses), each = n)
  centred <- simulated - rep(colMeans(simulated), each = n)
  covariances <- crossprod(centred) / (n - 1)
  refit <- factanal(covmat = covariances, factors = m, rotation = "none", start = matrix(fit$uniquenesses))
  found <- unclass(refit$loadings) * sqrt(diag(covariances))
  turn <- svd(crossprod(found, loadings))
  found <- found %*% tcrossprod(turn$u, turn$v)
  weights <- solve(tcrossprod(found) + diag(refit$uniquenesses * diag(covariances)), found)
  v <- 1 - colSums(found * weights)
  max(abs(centred %*% weights - factors) / rep(sqrt(v + (1 - v) / n), each = n))
}

set.seed(0)
run <- timed(function() replicate(input$draws, one_draw()))
answer(seconds = run$seconds, maxima = run$value)
