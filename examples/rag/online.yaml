scenario_name: sample-online
mode: online
dataset: out/bank.csv
judge_model: huggingface:HuggingFaceTB/SmolLM2-360M-Instruct@a10cc1512eabd3dde888204e902eca88bddb4951
embedding_model: huggingface:sentence-transformers/all-MiniLM-L6-v2
metrics: [faithfulness, answer_relevancy, context_precision, context_recall]
output_dir: out/online
app_adapter:
  type: python
  callable: pibench.rag:cited_chunks
  static_kwargs:
    source_chunks_path: out/builds/latest/source_chunks.jsonl
    model: huggingface:HuggingFaceTB/SmolLM2-360M-Instruct@a10cc1512eabd3dde888204e902eca88bddb4951
    max_new_tokens: 200
