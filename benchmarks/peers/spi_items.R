# The correlations of the 135 personality items in psychTools.
source("common.R")
items <- psychTools::spi[, 11:145]
answer(correlations = unname(cor(items)), n = nrow(items))
