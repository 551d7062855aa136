"""The hidden Markov model: its emissions, and how it is counted or fitted by Baum-Welch."""
