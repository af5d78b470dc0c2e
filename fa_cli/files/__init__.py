"""Reading tables, matrices and configs; reading and writing result folders."""
