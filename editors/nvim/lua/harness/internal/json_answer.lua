-- A turn whose answer must fit a JSON Schema.
local refusal = require("harness.internal.refusal")

local M = {}

---Reads a schema through a buffer, which knows every encoding and has any unsaved edits.
---@param path string
---@return table
local function read_schema(path)
  path = vim.fs.normalize(path)
  if vim.fn.filereadable(path) == 0 then
    error(("There is no file %s to read the JSON Schema from."):format(path), 0)
  end
  local buffer = vim.fn.bufadd(path)
  vim.fn.bufload(buffer)
  local ok, schema = pcall(vim.json.decode, table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), "\n"))
  if not ok or type(schema) ~= "table" then
    error(("%s can't be read as a JSON Schema: %s"):format(path, ok and "it is not an object" or schema), 0)
  end
  return schema
end

---Returns the JSON in an answer that the daemon has checked, which may be in a code fence.
---The result's own output has lost its nulls and its order by the time that it is decoded.
---@param answer string
---@return string
local function json_in(answer)
  return vim.trim(pcall(vim.json.decode, answer) and answer or answer:match("```[^\n]*\n(.*)```") or answer)
end

---@param project harness.Project
---@param text string
---@param schema table|string the schema, or its file
---@param attachments? table[]
---@param callback fun(failure: string?, json: string?)
function M.ask(project, text, schema, attachments, callback)
  schema = type(schema) == "string" and read_schema(schema) or schema
  project.conversation:say(text, attachments, {
    schema = next(schema) and schema or vim.empty_dict(),
    on_done = vim.schedule_wrap(function(err, result)
      if result and result.status == "succeeded" then
        return callback(nil, json_in(result.text))
      end
      callback(err and refusal(err) or result.error and result.error.message or result.status)
    end),
  })
end

return M
