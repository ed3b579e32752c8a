"""Sources that several records name."""

CAT = (
    "Hartvigsen, Thadajarassiri, Kong and Rundensteiner. Finding Short Signals in Long Irregular "
    "Time Series with Continuous-Time Attention Policy Networks."
)
GRU_D = "Che, Purushotham, Cho, Sontag and Liu 2018."
IPN = "Shukla and Marlin 2019."
MTAN = "Shukla and Marlin 2021."
NCDE = "Kidger, Morrill, Foster and Lyons 2020."
ODE_RNN = "Rubanova, Chen and Duvenaud 2019."
