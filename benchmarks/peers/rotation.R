# GPArotation from given starts. `cases` has a function's name and loadings in each row.
source("common.R")
suppressMessages(library(GPArotation))
rotated <- function(method, A, starts) {
  fits <- lapply(seq_len(dim(starts)[1]), function(k) suppressWarnings(get(method)(A, Tmat = starts[k, , ])))
  values <- sapply(fits, function(fit) fit$Table[nrow(fit$Table), 2])
  matrix(fits[[which.min(values)]]$loadings, nrow(A))
}
runs <- lapply(input$methods, function(method) timed(function() rotated(method, input$loadings, input$starts), 0.2))
answer(runs = runs)
