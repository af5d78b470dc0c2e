source("common.R")
rows <- setNames(as.data.frame(input$rows), input$names)
found <- timed(function() sapply(input$keys, function(key) {
  signs <- ifelse(startsWith(key, "-"), -1, 1)
  suppressWarnings(psych::alpha(rows[sub("-", "", key)], keys = signs, warnings = FALSE))$total$raw_alpha
}), patience = 3)
answer(seconds = found$seconds, alpha = found$value)
