source("common.R")
options(mc.cores = 1)
# Quietly: some of these print their result, or warn of what the workload is there to show.
quiet <- function(work) function() { capture.output(value <- suppressMessages(suppressWarnings(work()))); value }
rows <- if (!is.null(input$rows)) as.data.frame(input$rows)

work <- switch(input$task,
  # The estimator behind cor_method = "poly", without a fit on top.
  polychoric = function() EFAtools:::.polychoric(as.matrix(rows))$R,
  polyserial = function() unclass(lavaan::lavCor(rows, ordered = names(rows)[input$ordinal])),
  em = function() unclass(lavaan::lavCor(rows, missing = "ml")),
  spearman = function() cor(rows, method = "spearman", use = "pairwise"),
  efatools_parallel = function() {
    EFAtools::efa_parallel(input$r, N = input$n, n_datasets = input$draws, eigen_type = "PCA",
                           decision_rule = "percentile")$n_factors[[1]]
  },
  psych_parallel = function() {
    psych::fa.parallel(input$r, n.obs = input$n, n.iter = input$draws, fa = "pc", plot = FALSE)$ncomp
  }
)
invisible(loadNamespace(input$package))
run <- timed(quiet(work), patience = 1)
answer(seconds = run$seconds, value = unname(run$value))
