-- The buffer into which a project's events stream.

---@alias harness.Paragraph { rows: integer }

---@class harness.View
---@field name string
---@field keys table<string, string>
---@field buffer? integer
---@field status? string
---@field paragraphs harness.Paragraph[] all that the buffer holds, a blank line apart
local View = {}
View.__index = View

---@param name string
---@param keys table<string, string> normal-mode mappings of the buffer
---@return harness.View
function View.new(name, keys)
  return setmetatable({ name = name, keys = keys }, View)
end

---Makes a buffer for an agent's text: no file, no undo, and no modelines to obey.
---@param filetype string
---@return integer
local function scratch(filetype)
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.bo[buffer].modeline, vim.bo[buffer].undolevels, vim.bo[buffer].filetype = false, -1, filetype
  return buffer
end

---Shows text in a window of its own, below.
---@param filetype string
---@param text string
function View.split(filetype, text)
  local buffer = scratch(filetype)
  vim.api.nvim_buf_set_lines(buffer, 0, -1, true, vim.split(text, "\n"))
  vim.bo[buffer].bufhidden, vim.bo[buffer].modifiable = "wipe", false
  vim.api.nvim_open_win(buffer, true, { split = "below" })
end

---@return integer
function View:ensure()
  if self.buffer and vim.api.nvim_buf_is_loaded(self.buffer) then
    return self.buffer
  elseif self.buffer and vim.api.nvim_buf_is_valid(self.buffer) then
    vim.api.nvim_buf_delete(self.buffer, { force = true }) -- :bdelete leaves the name taken
  end
  self.buffer, self.paragraphs = scratch("markdown"), {}
  vim.api.nvim_buf_set_name(self.buffer, self.name)
  vim.bo[self.buffer].modifiable = false
  for key, action in pairs(self.keys) do
    vim.keymap.set("n", key, action, { buffer = self.buffer, nowait = true })
  end
  return self.buffer
end

---Shows the buffer beside the current window, which keeps the cursor.
function View:show()
  local buffer = self:ensure()
  if vim.fn.bufwinid(buffer) == -1 then
    local window = vim.api.nvim_open_win(buffer, false, { split = "right", win = -1 })
    vim.wo[window].wrap, vim.wo[window].linebreak, vim.wo[window].number = true, true, false
    vim.api.nvim_win_set_cursor(window, { vim.api.nvim_buf_line_count(buffer), 0 })
    self:set_status(self.status)
  end
end

---Shows a line above the buffer, in each of its windows.
---@param text string?
function View:set_status(text)
  self.status = text
  for _, window in ipairs(self.buffer and vim.fn.win_findbuf(self.buffer) or {}) do
    vim.wo[window][0].winbar = text and "%=" .. text:gsub("%%", "%%%%") or ""
  end
end

---Replaces count lines from row (counted from 0) on. Windows whose cursor was on the last line follow.
---@param row integer
---@param count integer
---@param lines string[]
function View:replace(row, count, lines)
  local buffer = self.buffer
  local following = vim.tbl_filter(function(window)
    return vim.api.nvim_win_get_cursor(window)[1] == vim.api.nvim_buf_line_count(buffer)
  end, vim.fn.win_findbuf(buffer))
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_set_lines(buffer, row, row + count, false, lines)
  vim.bo[buffer].modifiable = false
  for _, window in ipairs(following) do
    vim.api.nvim_win_set_cursor(window, { vim.api.nvim_buf_line_count(buffer), 0 })
  end
end

---Returns a paragraph's index and the row after its last, or nil if it went with an earlier buffer.
---@param paragraph harness.Paragraph?
---@return integer?
---@return integer?
function View:find(paragraph)
  local row = vim.api.nvim_buf_line_count(self:ensure())
  for i = paragraph and #self.paragraphs or 0, 1, -1 do -- what changes is near the end
    if self.paragraphs[i] == paragraph then
      return i, row
    end
    row = row - self.paragraphs[i].rows - 1
  end
end

---Adds a paragraph, at the end or behind another.
---@param text string
---@param after? harness.Paragraph
---@return harness.Paragraph
function View:say(text, after)
  local lines = vim.split(text, "\r?\n")
  local paragraph = { rows = #lines }
  local index, row = self:find(after)
  if #self.paragraphs == 0 then
    self:replace(0, 1, lines)
  else
    self:replace(row or vim.api.nvim_buf_line_count(self.buffer), 0, vim.list_extend({ "" }, lines))
  end
  table.insert(self.paragraphs, (index or #self.paragraphs) + 1, paragraph)
  return paragraph
end

---@param paragraph harness.Paragraph
---@param text string
function View:rewrite(paragraph, text)
  local _, row = self:find(paragraph)
  if row then
    local lines = vim.split(text, "\r?\n")
    self:replace(row - paragraph.rows, paragraph.rows, lines)
    paragraph.rows = #lines
  end
end

---Adds text to a paragraph's last line, and reports whether the paragraph is still there.
---@param paragraph harness.Paragraph?
---@param text string
---@return boolean
function View:extend(paragraph, text)
  local _, row = self:find(paragraph)
  if row then
    local lines = vim.split(vim.api.nvim_buf_get_lines(self.buffer, row - 1, row, true)[1] .. text, "\r?\n")
    self:replace(row - 1, 1, lines)
    paragraph.rows = paragraph.rows + #lines - 1
  end
  return row ~= nil
end

return View
