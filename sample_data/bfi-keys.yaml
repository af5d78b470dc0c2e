# The scales of sample_data/bfi.csv, for fa scale --keys. A minus reverses an item.
Agreeable: [-A1, A2:A5]
Conscientious: [C1:C3, -C4, -C5]
Extraverted: [-E1, -E2, E3:E5]
Neurotic: [N1:N5]
Open: [O1, -O2, O3, O4, -O5]
