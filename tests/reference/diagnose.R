# Makes diagnose.json. From the project root: Rscript tests/reference/diagnose.R
suppressMessages({library(psych); library(EFAtools); library(lavaan)})
options(mc.cores = 1)
set.seed(1)
bfi <- subset(read.csv("sample_data/bfi.csv"), select = A1:O5)
holzinger <- subset(read.csv("sample_data/holzinger.csv"), select = x1:x9)
harman74 <- as.matrix(read.csv("sample_data/harman74.csv", row.names = 1, check.names = FALSE))
below <- function(matrix) unclass(matrix)[lower.tri(matrix)]
latent <- function(rows, ordered = names(rows), ...) below(lavCor(rows, ordered = ordered, ...))

diagnosis <- function(r, n, most) {
  parallel <- efa_parallel(r, N = n, n_datasets = 2000, eigen_type = c("PCA", "SMC"), decision_rule = "percentile")
  fits <- lapply(1:most, function(m) factanal(covmat = r, factors = m, n.obs = n, rotation = "none"))
  list(
    kmo = psych::KMO(r)$MSA, item_kmo = psych::KMO(r)$MSAi, smc = smc(r),
    bartlett = cortest.bartlett(r, n), map = vss(r, n = 6, n.obs = n, rotate = "none", plot = FALSE)$map,
    kaiser = efa_ekc(r, N = n)$results[[1]]$reference, kaiser_factors = efa_ekc(r, N = n)$n_factors[[1]],
    parallel_factors = as.list(parallel$n_factors), thresholds = lapply(parallel$results, function(one) one$references[["95 Percentile"]][1:6]),
    discrepancy = sapply(fits, function(fit) fit$criteria[["objective"]])
  )
}

complete <- na.omit(bfi)
binary <- as.data.frame((complete[1:60, 1:10] > 3) + 0)
mixed <- transform(holzinger, x1 = findInterval(x1, c(4, 5, 6)), x4 = as.integer(x4 > 3))
gappy <- holzinger
gappy[(row(gappy) * (col(gappy) + 1)) %% 11 < 3 & row(gappy) %% 11 != 0] <- NA
indefinite <- cor(gappy[1:16, ], use = "pairwise")
em <- function(rows) {
  fit <- lavCor(rows, missing = "ml", output = "fit", meanstructure = TRUE)
  moments <- lavInspect(fit, "implied")
  list(correlations = below(cov2cor(moments$cov)), means = unclass(moments$mean), variances = diag(moments$cov))
}
distances <- mahalanobis(complete, colMeans(complete), cov(complete))

jsonlite::write_json(list(
  versions = sapply(c("psych", "EFAtools", "lavaan"), function(name) format(packageVersion(name)), simplify = FALSE),
  bfi = diagnosis(cor(complete), nrow(complete), 6),
  holzinger = diagnosis(cor(holzinger), nrow(holzinger), 3),
  harman74 = diagnosis(harman74, 145, 5),
  farthest_bfi_rows = as.list(head(sort(distances, decreasing = TRUE), 10)),
  polychoric = latent(complete),
  polychoric_psych = below(polychoric(complete, correct = 0, progress = FALSE)$rho),
  polychoric_pairwise = latent(bfi, missing = "pairwise"),
  tetrachoric = latent(binary, cor_smooth = FALSE),
  polyserial = latent(mixed, c("x1", "x4")),
  spearman_pairwise = below(cor(gappy, method = "spearman", use = "pairwise")),
  em_bfi = em(bfi),
  em_gappy = em(gappy),
  nearest = below(as.matrix(Matrix::nearPD(indefinite, corr = TRUE, conv.tol = 1e-10, maxit = 1000)$mat))
), "tests/reference/diagnose.json", digits = I(8), auto_unbox = TRUE)
