# An unrotated fit of rows or, given n, of a correlation matrix: the time and the uniquenesses.
source("common.R")
data <- input$data
fit <- function() {
  if (is.null(input$n)) factanal(data, input$factors, rotation = "none")
  else factanal(covmat = data, factors = input$factors, n.obs = input$n, rotation = "none")
}
do.call(answer, timed(function() unname(fit()$uniquenesses)))
