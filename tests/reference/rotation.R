# Writes rotation.json: GPArotation's best of 100 random starts for every criterion, and psych's promax.
# Run from this folder: Rscript rotation.R
# The box problem's loadings are Thurstone's (1947, Multiple Factor Analysis), as GPArotation gives them.
suppressMessages(library(GPArotation))
data(Thurstone)
correlations <- list(
  harman74 = as.matrix(read.csv("../../sample_data/harman74.csv", row.names = 1)),
  bfi = cor(na.omit(subset(read.csv("../../sample_data/bfi.csv"), select = A1:O5)))
)
bare <- function(x) matrix(x, nrow(x))
unrotated <- function(R, m) bare(psych::fa(R, m, fm = "ml", rotate = "none")$loadings)
inputs <- list(harman74 = unrotated(correlations$harman74, 4), bfi = unrotated(correlations$bfi, 5), box26 = bare(box26))

solutions <- function(A) {
  p <- nrow(A)
  m <- ncol(A)
  simple <- bare(varimax(A)$loadings)
  whole <- round(simple, 1) * (abs(simple) > 0.3)
  known <- 1 * (whole == 0)
  case <- function(name, oblique, method, ..., kaiser = FALSE, parameter = NA, target = NA) {
    set.seed(1)
    best <- suppressWarnings(method(A, ..., normalize = kaiser, randomStarts = 100))
    if (!name %in% c("l1", "lp")) {
      best <- suppressWarnings(method(A, ..., Tmat = best$Th, normalize = kaiser, eps = 1e-8))
    }
    list(name = name, oblique = oblique, kaiser = kaiser, parameter = parameter, target = target,
         value = unname(best$Table[nrow(best$Table), 2]), loadings = bare(best$loadings))
  }
  list(
    case("varimax", FALSE, Varimax),
    case("varimax", FALSE, Varimax, kaiser = TRUE),
    case("quartimax", FALSE, quartimax),
    case("equamax", FALSE, equamax),
    case("equamax", TRUE, cfQ, kappa = m / (2 * p)),
    case("parsimax", FALSE, parsimax),
    case("parsimax", TRUE, cfQ, kappa = (m - 1) / (p + m - 2)),
    case("cf", FALSE, cfT, kappa = 0.3, parameter = 0.3),
    case("cf", TRUE, cfQ, kappa = 0.3, parameter = 0.3),
    case("quartimin", TRUE, quartimin),
    case("oblimin", TRUE, oblimin, kaiser = TRUE),
    case("oblimin", TRUE, oblimin, gam = -0.5, parameter = -0.5),
    case("geomin", FALSE, geominT),
    case("geomin", TRUE, geominQ),
    case("bifactor", FALSE, bifactorT),
    case("bifactor", TRUE, bifactorQ),
    case("bigeomin", FALSE, bigeominT),
    case("bigeomin", TRUE, bigeominQ),
    case("simplimax", TRUE, simplimax, k = p),
    case("target", FALSE, targetT, Target = whole, target = whole),
    case("target", TRUE, targetQ, Target = whole, target = whole),
    case("target", FALSE, pstT, W = known, Target = 0 * whole, target = ifelse(known == 1, 0, NA)),
    case("target", TRUE, pstQ, W = known, Target = 0 * whole, target = ifelse(known == 1, 0, NA)),
    case("l1", FALSE, lpT, p = 1),
    case("l1", TRUE, lpQ, p = 1),
    case("lp", FALSE, lpT, p = 0.5, parameter = 0.5),
    case("lp", TRUE, lpQ, p = 0.5, parameter = 0.5)
  )
}

promaxes <- function(name) {
  fit <- psych::fa(correlations[[name]], ncol(inputs[[name]]), fm = "ml", rotate = "promax")
  list(psych = bare(fit$loadings), psych_phi = bare(fit$Phi), stats = bare(promax(inputs[[name]])$loadings))
}

jsonlite::write_json(
  list(
    versions = sapply(c("GPArotation", "psych"), function(name) format(packageVersion(name)), simplify = FALSE),
    inputs = inputs,
    promax = sapply(names(correlations), promaxes, simplify = FALSE),
    solutions = lapply(inputs, solutions)
  ),
  "rotation.json", digits = I(12), auto_unbox = TRUE, na = "null"
)
