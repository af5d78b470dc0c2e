# Unrotated fits of one correlation matrix: each peer's time and uniquenesses.
source("common.R")
matrix <- input$correlations
dimnames(matrix) <- rep(list(paste0("v", seq_len(nrow(matrix)))), 2)
fits <- list(
  factanal = function() {
    factanal(covmat = matrix, factors = input$factors, n.obs = input$n, rotation = "none")$uniquenesses
  },
  EFAtools = function() {
    1 - EFAtools::efa_fit(matrix, input$factors, N = input$n, estimator = toupper(input$method))$h2
  }
)
if (input$method != "ml") fits$factanal <- NULL
invisible(loadNamespace("EFAtools"))
do.call(answer, lapply(fits, function(fit) timed(function() unname(suppressWarnings(suppressMessages(fit()))), 0.3)))
