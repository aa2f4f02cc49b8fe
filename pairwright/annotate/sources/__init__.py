"""Reading what is to be labelled: plain files, and the results of other commands."""
