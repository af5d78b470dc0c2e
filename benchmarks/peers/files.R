# From a CSV file to loadings and scores, as a whole process: Rscript files.R DATA FACTORS FOLDER
library(data.table)
given <- commandArgs(trailingOnly = TRUE)
setDTthreads(0)
fit <- factanal(fread(given[1]), as.integer(given[2]), scores = "regression")
fwrite(data.table(uniqueness = fit$uniquenesses, unclass(fit$loadings)), file.path(given[3], "loadings.csv"))
fwrite(as.data.table(fit$scores), file.path(given[3], "scores.csv"))
