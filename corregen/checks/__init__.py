"""What a curator wants to know besides wrong pairs: junk, copies, strays and the clusters' names."""
