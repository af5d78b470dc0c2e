# Shared by the peer scripts: the inputs, a timer, and the way back.
paths <- commandArgs(trailingOnly = TRUE)
input <- jsonlite::fromJSON(paths[1])

# The best time of work(), repeated until `patience` seconds are spent, and its value.
timed <- function(work, patience = 0.5) {
  best <- Inf
  spent <- 0
  while (spent < patience) {
    began <- Sys.time()
    value <- work()
    took <- as.numeric(Sys.time() - began, units = "secs")
    best <- min(best, took)
    spent <- spent + took
  }
  list(seconds = best, value = value)
}

answer <- function(...) jsonlite::write_json(list(...), paths[2], digits = NA, auto_unbox = TRUE, na = "null")
