"""The stages that train NeuroSIM-plus, from `WeakExample`s and what NeuroSIM believes of them."""
