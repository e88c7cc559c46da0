"""The explorer: one HTML file, in which JavaScript draws what these modules computed."""
