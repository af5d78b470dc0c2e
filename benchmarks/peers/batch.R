# A loop over files inside one process. Loading psych is not timed, and nothing is written.
source("common.R")
for (name in c("psych", "GPArotation")) invisible(loadNamespace(name))
loop <- function() for (file in input$files) psych::fa(read.csv(file), input$factors, fm = "ml")
answer(seconds = timed(loop, 6)$seconds)
