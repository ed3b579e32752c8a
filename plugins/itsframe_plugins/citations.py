"""Sources that several records name."""

CAT = (
    "Hartvigsen, Thadajarassiri, Kong and Rundensteiner. Finding Short Signals in Long Irregular "
    "Time Series with Continuous-Time Attention Policy Networks."
)
