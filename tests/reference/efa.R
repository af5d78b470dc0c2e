# Writes efa.json. Run it from the project's root, with psych, GPArotation, lavaan, EFAtools and jsonlite installed.
read <- function(name, ...) read.csv(file.path("sample_data", paste0(name, ".csv")), ...)
columns <- function(table, first, last) na.omit(table[match(first, names(table)):match(last, names(table))])
bfi <- columns(read("bfi"), "A1", "O5")
holzinger <- columns(read("holzinger"), "x1", "x9")
harman74 <- as.matrix(read("harman74", row.names = 1))
dimnames(harman74) <- rep(list(paste0("v", 1:24)), 2)
measures <- c("chisq", "df", "pvalue", "rmsea", "rmsea.ci.lower", "rmsea.ci.upper", "cfi", "tli", "srmr", "bic", "logl")

from_psych <- function(fit) {
  list(
    uniquenesses = fit$uniquenesses, chi_square = fit$STATISTIC, p_value = fit$PVAL, cfi = fit$CFI, tli = fit$TLI,
    rmsea = fit$RMSEA[[1]], rmsea_lower = fit$RMSEA[[2]], rmsea_upper = fit$RMSEA[[3]], bic = fit$BIC
  )
}

figures <- function(R, n, m) {
  fa <- function(method, ...) psych::fa(R, m, n.obs = n, fm = method, rotate = "none", ...)
  ml <- factanal(covmat = R, factors = m, n.obs = n, rotation = "none", control = list(opt = list(factr = 1)))
  oblimin <- GPArotation::oblimin(unclass(ml$loadings), eps = 1e-8, maxit = 1e4)
  weights <- function(method) {
    unname(psych::factor.scores(R, unclass(oblimin$loadings), Phi = oblimin$Phi, method = method)$weights)
  }
  lavaan <- lavaan::efa(
    sample.cov = R, sample.nobs = n, nfactors = m, sample.cov.rescale = FALSE, rotation = "none", output = "lavaan"
  )
  list(
    factanal = list(uniquenesses = ml$uniquenesses, chi_square = ml$STATISTIC, p_value = ml$PVAL, df = ml$dof),
    ml = from_psych(fa("ml")),
    minres = from_psych(fa("minres")),
    paf = from_psych(fa("pa", min.err = 1e-12, max.iter = 1e4)),
    pca = list(uniquenesses = psych::principal(R, m, rotate = "none")$uniquenesses),
    lavaan = as.list(lavaan::fitMeasures(lavaan, measures)),
    oblimin = list(loadings = unname(unclass(oblimin$loadings)), phi = oblimin$Phi),
    weights = list(regression = weights("Thurstone"), bartlett = weights("Bartlett"), "ten-berge" = weights("tenBerge")),
    determinacy = EFAtools::efa_scores(R, unclass(oblimin$loadings), Phi = oblimin$Phi)$determinacy[, "rho"]
  )
}

scale_of <- function(letter) {
  items <- bfi[paste0(letter, 1:5)]
  alpha <- psych::alpha(items, check.keys = TRUE, warnings = FALSE)$total
  omega <- psych::omega(items, nfactors = 1, fm = "ml", plot = FALSE)$omega.tot
  list(alpha = alpha$raw_alpha, standardized_alpha = alpha$std.alpha, omega = omega)
}

# Three correlated factors of three tests each, and the same with uncorrelated factors.
confirmatory <- function(orthogonal) {
  model <- "a =~ x1 + x2 + x3\nb =~ x4 + x5 + x6\nc =~ x7 + x8 + x9"
  fit <- lavaan::cfa(
    model,
    sample.cov = cor(holzinger), sample.nobs = 301, sample.cov.rescale = FALSE, std.lv = TRUE, orthogonal = orthogonal
  )
  found <- lapply(lavaan::lavInspect(fit, "est"), function(part) unname(unclass(part)))
  list(loadings = found$lambda, phi = found$psi, chi_square = lavaan::fitMeasures(fit, "chisq")[[1]])
}

packages <- c("stats", "psych", "lavaan", "EFAtools")
set.seed(1)
jsonlite::write_json(
  list(
    versions = sapply(packages, function(name) format(packageVersion(name)), simplify = FALSE),
    bfi = figures(cor(bfi), nrow(bfi), 5),
    holzinger = figures(cor(holzinger), 301, 3),
    harman74 = figures(harman74, 145, 4),
    scales = sapply(c("A", "C", "E", "N", "O"), scale_of, simplify = FALSE),
    confirmatory = list(orthogonal = confirmatory(TRUE), oblique = confirmatory(FALSE))
  ),
  "tests/reference/efa.json",
  digits = I(10), auto_unbox = TRUE
)
