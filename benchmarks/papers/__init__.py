"""The tables of Mensio et al. (2018) and Kannan et al. (2018), for reproduce.py."""
