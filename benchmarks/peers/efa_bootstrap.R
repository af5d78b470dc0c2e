# Maximum likelihood with oblimin, and bootstrap standard errors of the loadings.
source("common.R")
rows <- input$rows
colnames(rows) <- paste0("v", seq_len(ncol(rows)))
invisible(loadNamespace("EFAtools"))
run <- timed(function() {
  EFAtools::efa_fit(
    rows, input$factors,
    estimator = "ML", rotation = "oblimin", se = "np-boot", b_boot = input$draws, seed = 1,
    rotate_control = EFAtools::rotate_control(normalize = FALSE)
  )
})
answer(seconds = run$seconds, mean_se = mean(run$value$SE$rot_loadings))
