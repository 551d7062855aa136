"""What people run in Tenfold's place."""
