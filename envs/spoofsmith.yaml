# What jobs run in under `--sdm conda` (docs/clusters.md). `make pins` writes this file.
# It has no ffmpeg, as conda-forge's cannot encode AMR or Speex and would hide the system's.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - cxx-compiler  # for pyworld
  - pip:
      - av==19.2.0
      - fastapi==0.170.10
      - huggingface-hub==2.9.0
      - jinja2==3.1.6
      - joblib==1.6.0
      - librosa==0.11.0
      - matplotlib==3.11.2
      - num2words==0.5.14
      - numpy==2.4.6
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - piper-tts==1.8.0
      - polars==2.2.0
      - pydantic==2.14.4
      - pydub==0.25.1
      - pyworld==0.3.5
      - pyyaml==6.0.5
      - rich==15.0.0
      - safetensors==0.8.0
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - sentencepiece==0.2.3
      - setuptools==79.0.1
      - soundfile==0.14.0
      - soxr==1.2.0
      - starlette==1.11.2
      - threadpoolctl==3.8.0
      - torch==2.13.0
      - transformers==5.27.1
      - typer==0.35.0
      - uvicorn==0.58.0
