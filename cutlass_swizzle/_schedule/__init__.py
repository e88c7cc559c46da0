"""Which block computes which tile. A launch is put together from three parts:

    work      what there is to do: a layer for each batch, group or slice of K     work.py
    order     the i-th place of a layer -> its tile                                orders.py
    dispatch  places -> blocks: one each, persistent, stolen, or cut into shares   dispatch.py

A `Walk` joins the first two. Each backend's schedulers pick the parts that they need.
"""
