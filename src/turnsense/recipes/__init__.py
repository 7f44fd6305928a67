"""The systems of two papers, Mensio et al. (2018) and Kannan et al. (2018), as recipes."""
