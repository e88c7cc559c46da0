"""Static pictures. Only these modules import Matplotlib."""
