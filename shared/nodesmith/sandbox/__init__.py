"""Two worlds to run the product in without Azure: simulated, and built of real parts."""
