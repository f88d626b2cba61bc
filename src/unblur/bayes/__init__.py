"""Fields of Experts, and inference under them by Gibbs sampling and mean field."""
