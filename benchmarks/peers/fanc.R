# fanc's default path, once: its time, and each cell's objective and BIC.
source("common.R")
rows <- input$rows
n <- input$n
S <- if (is.null(rows)) input$correlations else cor(rows)
loadNamespace("fanc")
set.seed(1)
run <- timed(function() {
  if (is.null(rows)) {
    fanc::fanc(factors = input$factors, covmat = S, n.obs = n, cor.factor = input$oblique)
  } else {
    fanc::fanc(rows, input$factors, cor.factor = input$oblique)
  }
}, patience = 1e-9)
fit <- run$value

cell <- function(i, j) {
  loadings <- as.matrix(fit$loadings[[j]][[i]])
  psi <- fit$uniquenesses[i, , j]
  phi <- if (input$oblique) as.matrix(fit$Phi[, , i, j]) else diag(input$factors)
  rho <- fit$rho[i, j]
  gamma <- fit$gamma[j]
  # Woodbury's identity, so that a wide table costs no p x p inverse.
  weighted <- loadings / psi
  inner <- diag(input$factors) + phi %*% crossprod(loadings, weighted)
  explained <- sum(diag(solve(inner, phi %*% crossprod(weighted, S %*% weighted))))
  discrepancy <- sum(log(psi)) + determinant(inner)$modulus[1] + sum(diag(S) / psi) - explained
  size <- pmin(abs(loadings), rho * gamma)
  used <- sum(colSums(loadings != 0) > 0)
  parameters <- sum(loadings != 0) + length(psi) + input$oblique * used * (used - 1) / 2
  c(rho, 1 / gamma, discrepancy + 2 * sum(rho * size - size^2 / (2 * gamma)), n * discrepancy + parameters * log(n))
}
grid <- expand.grid(j = seq_along(fit$gamma), i = seq_len(nrow(fit$rho)))
cells <- mapply(cell, grid$i, grid$j)
answer(seconds = run$seconds, rho = cells[1, ], inverse_gamma = cells[2, ], objective = cells[3, ], bic = cells[4, ])
