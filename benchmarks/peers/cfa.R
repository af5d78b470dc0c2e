# A confirmatory fit with its fit measures and standardized errors, or the four steps of invariance with their tests.
source("common.R")
rows <- read.csv(input$file)
invisible(loadNamespace("lavaan"))
options <- list(input$model, rows, estimator = toupper(input$estimator), ordered = input$estimator == "wlsmv")
if (anyNA(rows)) options$missing <- "ml"
described <- function(...) {
  fit <- do.call(lavaan::cfa, c(options, list(...)))
  measures <- lavaan::fitMeasures(fit)
  if (is.null(input$group)) lavaan::standardizedSolution(fit)
  list(fit = fit, chi_square = measures[[ifelse(input$estimator == "ml", "chisq", "chisq.scaled")]])
}
steps <- function() {
  equal <- list("", "loadings", c("loadings", "intercepts"), c("loadings", "intercepts", "residuals"))
  fits <- lapply(equal, function(each) described(group = input$group, group.equal = each))
  for (at in 2:4) lavaan::lavTestLRT(fits[[at - 1]]$fit, fits[[at]]$fit)
  fits[[4]]
}
found <- timed(if (is.null(input$group)) described else steps, input$patience)
answer(seconds = found$seconds, chi_square = found$value$chi_square)
