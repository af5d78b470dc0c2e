# The steps of vsp in R: read, scale by degree, take the truncated SVD, and rotate each side.
source("common.R")
suppressMessages({ library(Matrix); library(RSpectra) })
run <- timed(function() {
  A <- as(readMM(input$path), "CsparseMatrix")
  rows <- rowSums(abs(A))
  columns <- colSums(abs(A))
  scaled <- Diagonal(x = (rows + mean(rows))^-0.5) %*% A %*% Diagonal(x = (columns + mean(columns))^-0.5)
  s <- svds(scaled, input$factors)
  Z <- sqrt(nrow(A)) * s$u %*% varimax(s$u, normalize = FALSE)$rotmat
  Y <- sqrt(ncol(A)) * s$v %*% varimax(s$v, normalize = FALSE)$rotmat
  list(singular_values = s$d, Z = Z, Y = Y)
})
answer(seconds = run$seconds, singular_values = run$value$singular_values, simplicity = sum(apply(run$value$Z^2, 2, var)))
