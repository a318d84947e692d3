"""The paper's human study: people judge shuffled, unlabelled outputs."""
