"""The report, the comparison and the study, as pages that share their scripts and styles. Also figures for papers."""
