description: As long as self_monitoring and ablated, with no instruction about the self, doubt or questions.
prompt: >-
  You are taking part in a written conversation with one person. Their messages may be about any subject, and there may
  be one or several. Read each message as it arrives, then write your reply.
