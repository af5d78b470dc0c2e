# Writes cfa.json. Run it from the project's root, with lavaan, semTools and jsonlite installed.
suppressMessages({library(lavaan); library(semTools)})
holzinger <- read.csv("sample_data/holzinger.csv")
tests <- paste0("x", 1:9)
data <- list(holzinger = holzinger, bfi = read.csv("sample_data/bfi.csv"), judges = read.csv("sample_data/judges.csv"))
# tests/cfa_data.py makes the same three. In the first, a gap in x4 to x6 depends on x1.
data$gaps <- holzinger
for (j in 2:9) data$gaps[(1:301 * j + j) %% 11 == 0 | (j %in% 4:6 & holzinger$x1 < 4 & (1:301 + j) %% 2 == 0), tests[j]] <- NA
data$mixed <- transform(holzinger, x1 = 1 * (x1 > 5), x4 = findInterval(x4, c(2.1, 3.1, 4.1)), x5 = findInterval(x5, c(3.6, 5.1)), x6 = findInterval(x6, c(1.5, 2.5)))
data$mixed_gaps <- data$mixed
data$mixed_gaps[is.na(data$gaps)] <- NA
harman <- as.matrix(read.csv("sample_data/harman74.csv", row.names = 1))
h <- colnames(harman)

factor_of <- function(name, items) paste(name, "=~", paste(items, collapse = " + "))
traits <- function(...) paste(sapply(c(...), function(t) factor_of(t, paste0(t, 1:5))), collapse = "\n")
three <- "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6\nspeed =~ x7 + x8 + x9"
four <- paste(factor_of("spatial", h[1:4]), factor_of("verbal", h[5:9]), factor_of("speed", h[10:13]), factor_of("memory", h[14:19]), sep = "\n")
ratings <- "conduct =~ INTG + DMNR + RTEN\nskill =~ DILG + CFMG + DECI + PREP + PHYS"
case <- function(data, model, estimator, ...) list(data = data, model = model, options = list(estimator = estimator, ...))
cases <- list(
  three = case("holzinger", three, "ml"),
  three_mlr = case("holzinger", three, "mlr"),
  crossed = case("holzinger", paste(three, "\nvisual =~ x9\nx2 ~~ x7"), "mlr", identify = "variance"),
  orthogonal = case("holzinger", three, "ml", oblique = FALSE),
  second_order = case("holzinger", paste(three, "\ng =~ visual + textual + speed"), "mlr"),
  constrained = case("holzinger", "v =~ NA*x1 + a*x2 + a*x3\nv ~~ 1*v\nt =~ x4 + 1.1*x5 + x6\nx4 ~~ e*x4\nx6 ~~ e*x6\nx4 ~ 0*1\nt ~ 1", "mlr"),
  schools = case("holzinger", three, "mlr", group_by = "school"),
  by_group = case("holzinger", "v =~ x1 + c(a, a)*x2 + c(0.7, NA)*x3\nt =~ x4 + c(b, b)*x5 + c(d, e)*x6\nx4 ~ c(i, i)*1\nx5 ~ c(j, j)*1\nt ~ c(0, NA)*1", "ml", group_by = "school"),
  gaps = case("gaps", three, "ml"),
  gaps_mlr = case("gaps", three, "mlr"),
  gaps_second_order = case("gaps", paste(three, "\ng =~ visual + textual + speed"), "mlr"),
  gaps_groups = case("gaps", three, "mlr", group_by = "sex"),
  mixed = case("mixed", three, "wlsmv", ordered = c("x1", "x4", "x5", "x6")),
  mixed_gaps = case("mixed_gaps", three, "wlsmv", ordered = c("x1", "x4", "x5", "x6")),
  harman = case("harman74", four, "ml", n_obs = 145),
  harman_bifactor = case("harman74", paste(four, factor_of("g", h), sep = "\n"), "ml", n_obs = 145, oblique = FALSE, identify = "variance"),
  judges = case("judges", ratings, "ml"),
  judges_mlr = case("judges", paste(ratings, "\nCFMG ~~ DECI"), "mlr"),
  bfi = case("bfi", traits("A", "C", "E", "N", "O"), "mlr", missing = "listwise"),
  bfi_full = case("bfi", traits("A", "C", "N"), "mlr"),
  bfi_ordinal = case("bfi", traits("A", "C", "E", "N", "O"), "wlsmv", missing = "listwise"),
  bfi_pairwise = case("bfi", paste(traits("C", "N"), "\nN1 ~~ N2"), "wlsmv"),
  bfi_ordinal_second_order = case("bfi", paste(traits("A", "C", "E"), "\ng =~ A + C + E"), "wlsmv", missing = "listwise"),
  bfi_ordinal_groups = case("bfi", traits("C", "N"), "wlsmv", group_by = "gender"),
  bfi_thresholds = case("bfi", "N =~ N1 + a*N3 + a*N4 + N5\nN3 | b*t1 + -0.2*t2\nN4 | b*t1", "wlsmv"),
  bfi_residuals = case("bfi", "N =~ N1 + N2 + N3 + N4 + N5\nN1 ~~ 1*N1", "wlsmv", missing = "listwise")
)

arguments <- function(name, options, model) {
  ordinal <- options$estimator == "wlsmv"
  rows <- data[[name]]
  items <- lavNames(model)
  given <- list(
    estimator = toupper(options$estimator), group = options$group_by, orthogonal = isFALSE(options$oblique),
    std.lv = identical(options$identify, "variance"), ordered = if (ordinal) c(options$ordered, items[is.null(options$ordered)]),
    missing = if (is.null(options$missing) && anyNA(rows[items])) ifelse(ordinal, "pairwise", "ml") else "listwise",
    parameterization = ifelse(grepl("N1 ~~ 1", model), "theta", "delta"), bad.marker.crit = 0
  )
  c(given, if (is.null(rows)) list(sample.cov = harman, sample.nobs = options$n_obs) else list(data = rows))
}
indices <- c("chisq", "rmsea", "rmsea.ci.lower", "rmsea.ci.upper", "cfi", "tli")
measures <- function(fit) {
  all <- fitMeasures(fit)
  as.list(all[names(all) %in% c("df", "srmr", "aic", "bic", indices, paste0(indices, ".scaled"), paste0(indices, ".robust"))])
}
names_of <- function(table) paste(table$lhs, table$op, table$rhs, if (is.null(table$group)) 1 else table$group)
fits <- lapply(cases, function(each) {
  fit <- do.call(cfa, c(list(each$model), arguments(each$data, each$options, each$model)))
  stopifnot(lavInspect(fit, "converged"))
  raw <- parameterEstimates(fit)
  standard <- standardizedSolution(fit)
  changes <- head(modindices(fit, sort. = TRUE), 12)
  c(each, list(
    measures = measures(fit),
    parameters = list(name = names_of(raw), estimate = raw$est, se = raw$se, standardized = standard$est.std, standardized_se = standard$se),
    modifications = list(name = names_of(changes), mi = changes$mi, epc = changes$epc)
  ))
})

equal <- list(configural = "", thresholds = "thresholds", metric = "loadings", scalar = "intercepts", strict = "residuals")
steps <- lapply(list(
  schools = case("holzinger", three, "ml", group_by = "school"),
  schools_mlr = case("holzinger", three, "mlr", group_by = "school"),
  gaps = case("gaps", three, "mlr", group_by = "school"),
  ordinal = case("bfi", traits("C", "N"), "wlsmv", group_by = "gender"),
  ordinal_five_groups = case("bfi", traits("N"), "wlsmv", group_by = "education", missing = "listwise")
), function(each) {
  given <- arguments(each$data, each$options, each$model)
  given$data <- given$data[!is.na(given$data[[given$group]]), ]
  wanted <- if (is.null(given$ordered)) equal[-2] else equal
  if (!is.null(given$ordered)) given$parameterization <- "theta"
  fitted <- lapply(seq_along(wanted), function(at) {
    syntax <- do.call(measEq.syntax, c(list(each$model, group.equal = unlist(wanted[1:at])), given[names(given) != "std.lv"]))
    do.call(cfa, c(list(as.character(syntax)), given))
  })
  differences <- lapply(2:length(fitted), function(at) lavTestLRT(fitted[[at - 1]], fitted[[at]])[2, "Chisq diff"])
  c(each, list(steps = names(wanted), measures = lapply(fitted, measures), differences = differences))
})

plain <- cfa(three, holzinger)
ordinal <- cfa(traits("N"), na.omit(data$bfi[paste0("N", 1:5)]), ordered = TRUE)
narrower <- cfa(traits("C", "N"), data$bfi, ordered = TRUE, missing = "pairwise")
wider <- cfa(paste(traits("C", "N"), "\nN1 ~~ N2\nC =~ N4\nC1 ~~ C2"), data$bfi, ordered = TRUE, missing = "pairwise")
others <- list(
  omega = unlist(compRelSEM(plain)), ordinal_omega = unlist(compRelSEM(ordinal)),
  htmt = htmt(three, holzinger, htmt2 = FALSE)[lower.tri(diag(3))], htmt2 = htmt(three, holzinger)[lower.tri(diag(3))],
  scores = head(lavPredict(cfa(three, holzinger, std.lv = TRUE)), 5),
  ordinal_difference = lavTestLRT(wider, narrower)[2, "Chisq diff"]
)
jsonlite::write_json(list(fits = fits, steps = steps, others = others), "tests/reference/cfa.json", auto_unbox = TRUE, digits = I(7), na = "null")
