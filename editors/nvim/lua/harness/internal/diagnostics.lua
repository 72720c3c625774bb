-- The tool with which the agent reads the editor's errors and warnings.
-- VS Code's extension has the same name and arguments, so either editor can answer for the other.
local MOST_LINES = 200

---Returns a path with its links followed and a slash at its end, so that a folder's is the start of its files'.
---@param path string
---@param cwd string from which a relative path starts
---@return string
local function resolved(path, cwd)
  local whole = vim.fn.isabsolutepath(path) == 1 and path or vim.fs.joinpath(cwd, path)
  return (vim.fs.normalize(vim.fn.simplify(vim.fn.resolve(whole)), { expand_env = false }):gsub("/?$", "/", 1))
end

---@param input { path?: string }
---@param folders string[]
---@return string
local function run(input, folders)
  local cwd = resolved(folders[1], "")
  local lines = {}
  for _, found in ipairs(vim.diagnostic.get(nil, { severity = { min = vim.diagnostic.severity.WARN } })) do
    local is_file = vim.api.nvim_buf_is_valid(found.bufnr) and vim.bo[found.bufnr].buftype == ""
    local name = is_file and vim.api.nvim_buf_get_name(found.bufnr) or ""
    local file = resolved(name, cwd)
    local function holds_it(folder)
      return vim.startswith(file, resolved(folder, cwd))
    end
    if name ~= "" and not name:find("^%a+://") and vim.iter(folders):any(holds_it) and holds_it(input.path or file) then
      local shown = file:sub(vim.startswith(file, cwd) and #cwd + 1 or 1, -2)
      local level = found.severity == vim.diagnostic.severity.ERROR and "error" or "warning"
      table.insert(lines, ("%s:%d:%d: %s: %s"):format(shown, found.lnum + 1, found.col + 1, level, found.message))
    end
  end
  if #lines == 0 then
    return "The editor shows none. It may not have checked files that are not open."
  end
  local more = #lines > MOST_LINES and ("\nand %d more"):format(#lines - MOST_LINES) or ""
  return table.concat(lines, "\n", 1, math.min(#lines, MOST_LINES)) .. more
end

---@type harness.Tool
return {
  description = "Lists the errors and warnings that the user's editor shows in this project now. "
    .. "It may know only of open files, and may lag behind an edit.",
  input_schema = { type = "object", properties = { path = { type = "string", description = "Only this file or folder." } } },
  read_only = true,
  run = run,
}
