"""What a user is told: compile errors, slips that compile, faults, and what a GPU would refuse."""
