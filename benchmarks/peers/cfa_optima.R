# For each problem: whether lavaan converges, and its discrepancy.
source("common.R")
found <- lapply(seq_along(input$models), function(at) {
  covariances <- matrix(unlist(input$covariances[[at]]), input$sizes[at])
  dimnames(covariances) <- rep(list(paste0("x", seq_len(input$sizes[at]))), 2)
  fit <- try(suppressWarnings(lavaan::cfa(input$models[at], sample.cov = covariances, sample.nobs = input$rows[at], se = "none", baseline = FALSE)), TRUE)
  if (inherits(fit, "try-error")) c(0, NA) else c(lavaan::lavInspect(fit, "converged"), 2 * lavaan::lavInspect(fit, "optim")$fx)
})
answer(converged = sapply(found, `[`, 1), discrepancy = sapply(found, `[`, 2))
