"""Speaker verification: the Verifier interface, enrolment, trials and score normalisation."""
