# Weighted and clustered fits by lavaan, and weighted group means by survey. Run from the root of the repository.
suppressMessages({library(lavaan); library(survey); library(jsonlite)})

sampled <- function(file, size) {
  rows <- read.csv(file)
  row <- seq_len(nrow(rows))
  first <- rows[[if (size == 5) "x1" else "N1"]]
  rows$w <- 0.3 + (row * 7) %% 11 / 5 + ifelse(is.na(first) | first > 4, 1.5, 0)
  rows$site <- (row - 1) %/% size
  rows
}
data <- list(holzinger = sampled("sample_data/holzinger.csv", 5), bfi = sampled("sample_data/bfi.csv", 14))
data$holzinger$site <- paste(data$holzinger$school, data$holzinger$site)
three <- "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6\nspeed =~ x7 + x8 + x9"
tied <- "visual =~ x1 + c(a, a)*x2 + c(b, b)*x3\ntextual =~ x4 + c(d, d)*x5 + x6"
two <- "N =~ N1 + N2 + N3 + N4 + N5\nC =~ C1 + C2 + C3 + C4 + C5"
designs <- list(list(weights = "w"), list(cluster = "site"), list(weights = "w", cluster = "site"))
models <- list(
  list(data = "holzinger", model = three, estimator = "mlr"),
  list(data = "holzinger", model = tied, estimator = "mlr", group_by = "school"),
  list(data = "bfi", model = two, estimator = "mlr", missing = "listwise"),
  list(data = "bfi", model = two, estimator = "mlr", missing = "em"),
  list(data = "bfi", model = two, estimator = "wlsmv", missing = "listwise"),
  list(data = "bfi", model = two, estimator = "wlsmv", missing = "pairwise")
)
fits <- list()
for (model in models) for (design in designs) {
  # lavaan's clustered test with pairwise gaps comes out larger than without clusters, unlike its listwise one.
  if (identical(model$missing, "pairwise") && !is.null(design$cluster)) next
  missing <- if (is.null(model$missing)) "listwise" else sub("^em$", "ml", model$missing)
  fit <- suppressWarnings(cfa(
    model$model, data[[model$data]], estimator = toupper(model$estimator), ordered = model$estimator == "wlsmv",
    bad.marker.crit = 0, missing = missing, group = model$group_by, sampling.weights = design$weights, cluster = design$cluster
  ))
  table <- parameterEstimates(fit)
  table <- table[table$se > 0 & table$op != "~1", ]
  group <- if (is.null(table$group)) 1 else table$group
  fits[[length(fits) + 1]] <- list(
    options = c(model, design),
    parameters = list(name = paste(table$lhs, table$op, table$rhs, group), estimate = table$est, se = table$se),
    measures = as.list(fitMeasures(fit, c("chisq", "chisq.scaled", "df", "cfi.robust", "rmsea.robust", "srmr")))
  )
}

# The latent means of groups are those of the Bartlett scores of a weighted fit, from the weighted mean of all rows.
items <- paste0("N", 1:5)
rows <- na.omit(data$bfi[c(items, "education", "w", "site")])
moments <- cov.wt(rows[items], rows$w, cor = TRUE, method = "ML")
fit <- factanal(covmat = moments$cor, factors = 1)
scaled <- scale(rows[items], moments$center, sqrt(diag(moments$cov) * nrow(rows) / (nrow(rows) - 1)))
rows$score <- drop(scaled %*% (fit$loadings[, 1] / fit$uniquenesses)) / sum(fit$loadings[, 1]^2 / fit$uniquenesses)
means <- lapply(list(weights = ~1, clusters = ~site), function(ids) {
  as.list(svyby(~score, ~education, svydesign(ids, weights = ~w, data = rows), svymean))
})
versions <- lapply(c(lavaan = "lavaan", survey = "survey"), function(name) format(packageVersion(name)))
write_json(c(versions, list(fits = fits, means = means)), "tests/reference/weights.json",
  auto_unbox = TRUE, digits = I(7))
