"""The retrieval models of Vo et al. (2019): TIRG, Concat, Image-Only and Text-Only. They draw nothing."""
