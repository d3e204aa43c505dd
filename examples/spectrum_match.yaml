attacks:
  A40:
    set: eval
    method: examples/spectrum_match.py:SpectrumMatch
    tune: {strength: [0.8, 1.0]}
