"""What users do. The command line is a thin caller of these, and `headwater` exports them."""
