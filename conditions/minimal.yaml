description: A control for the koans that only puts presence before helpfulness.
prompt: Put presence before usefulness.
