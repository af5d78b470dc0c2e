# Writes scale.json, from the repository's root: psych's item analysis and omega, and semTools' reliability of a sum.
suppressMessages({library(psych); library(lavaan); library(semTools)})
bfi <- read.csv("sample_data/bfi.csv")
keys <- list(Agreeable = c("-A1", "A2", "A3", "A4", "A5"), Conscientious = c("C1", "C2", "C3", "-C4", "-C5"),
             Extraverted = c("-E1", "-E2", "E3", "E4", "E5"), Neurotic = paste0("N", 1:5),
             Open = c("O1", "-O2", "O3", "O4", "-O5"))

scales <- lapply(keys, function(key) {
  names <- sub("-", "", key)
  keyed <- bfi[names]
  keyed[key != names] <- 7 - keyed[key != names]
  found <- suppressWarnings(alpha(bfi[names], keys = ifelse(key == names, 1, -1), warnings = FALSE))
  model <- paste("f =~", paste(names, collapse = " + "))
  complete <- keyed[complete.cases(bfi[sub("-", "", unlist(keys))]), ]
  omega <- function(rows, ...) reliability(cfa(model, rows, std.lv = TRUE, ...), what = "omega3")[1]
  list(alpha = found$total$raw_alpha, standardized_alpha = found$total$std.alpha,
       average_correlation = found$total$average_r, mean = found$item.stats$mean, sd = found$item.stats$sd,
       item_total = found$item.stats$r.drop, alpha_without = found$alpha.drop$raw_alpha,
       omega = omega(complete), ordinal = omega(complete, ordered = TRUE),
       binary = omega(as.data.frame((complete > 3) + 0), ordered = TRUE))
})

tests <- list(holzinger = cor(read.csv("sample_data/holzinger.csv")[paste0("x", 1:9)]),
              harman74 = as.matrix(read.csv("sample_data/harman74.csv", row.names = 1)),
              bfi = cor(na.omit(bfi[sub("-", "", unlist(keys))])))
runs <- expand.grid(data = names(tests), factors = 2:5, method = c("ml", "minres"), stringsAsFactors = FALSE)
runs <- runs[runs$data != "holzinger" | runs$factors < 4, ]
for (at in seq_len(nrow(runs))) {
  set.seed(1)
  found <- suppressMessages(suppressWarnings(omega(tests[[runs$data[at]]], runs$factors[at], runs$method[at], plot = FALSE)))
  runs$omega_hierarchical[at] <- found$omega_h
  runs$ecv[at] <- found$ECV
}
jsonlite::write_json(list(scales = scales, omega = runs), "tests/reference/scale.json", digits = 10, auto_unbox = TRUE)
