source("common.R")
read <- switch(input$reader,
  fread = function() as.matrix(data.table::fread(input$path)),
  readMM = function() as(Matrix::readMM(input$path), "CsparseMatrix"),
  triplets = function() {
    entries <- data.table::fread(input$path, stringsAsFactors = TRUE)
    Matrix::sparseMatrix(as.integer(entries[[1]]), as.integer(entries[[2]]), x = entries[[3]])
  }
)
run <- timed(read)
answer(seconds = run$seconds, total = sum(run$value))
